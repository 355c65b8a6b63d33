"""Sample frames from each clip and store them losslessly."""
