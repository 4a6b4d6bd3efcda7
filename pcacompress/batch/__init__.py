"""Many files and folders: plan the jobs, run them on workers, and add up what they did."""
