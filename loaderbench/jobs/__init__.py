"""Work done in a fresh, guarded process: how it is started, heard from and ended."""
