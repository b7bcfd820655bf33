"""One adapter a library. Each imports its library only when it is run."""
