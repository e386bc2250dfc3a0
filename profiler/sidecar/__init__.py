"""The process beside the job."""
