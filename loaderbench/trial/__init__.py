"""Inside the measured process: the training loop, its clock and the device."""
