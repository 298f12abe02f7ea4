"""Running a verify command, reading its problems and guarding it."""
