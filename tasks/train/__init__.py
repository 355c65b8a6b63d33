"""Train each model as one resumable job."""
