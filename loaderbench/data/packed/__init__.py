"""Sources that hold many images in a file, which are unpacked into the cache for the scan."""
