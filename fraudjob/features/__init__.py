"""From typed rows to a model's inputs. The same code serves training and scoring."""
