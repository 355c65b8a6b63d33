"""Cut videos into windows or shots, and the time between events into background clips."""
