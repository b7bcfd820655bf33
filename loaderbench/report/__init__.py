"""What people and programs read: the terminal, HTML, Markdown and exports."""
