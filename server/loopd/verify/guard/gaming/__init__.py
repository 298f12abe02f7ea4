"""Code that is written for the check, and not for the job."""
