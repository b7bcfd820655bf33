"""The Python interface, which joins runs to reports. The commands are thin wrappers around it."""
