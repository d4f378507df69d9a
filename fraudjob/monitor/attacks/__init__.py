"""Find attacks without labels: keys whose activity is far beyond their own past and their peers."""
