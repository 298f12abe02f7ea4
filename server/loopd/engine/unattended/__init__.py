"""What lets work go on with nobody watching: jobs, the queue, schedules, notifications and caps."""
