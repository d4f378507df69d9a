"""The validator's pack: what a model's card says beyond its figures, and the files beside it."""
