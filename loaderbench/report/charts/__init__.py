"""The drawings of a report, made with Matplotlib."""
