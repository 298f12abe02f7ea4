"""Each module adds its commands to `cli.app.app`."""
