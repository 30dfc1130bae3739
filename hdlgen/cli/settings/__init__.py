"""Each family of methods adds its own flags to `build`; a `dest` is a learner keyword."""
