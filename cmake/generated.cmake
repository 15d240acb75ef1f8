# Sources that the build generates.
