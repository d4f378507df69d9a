"""From labelled rows to a calibrated model with a threshold."""
