"""What unmodified Ambiq firmware speaks."""
