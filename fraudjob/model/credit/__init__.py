"""What a model of loans has beyond a model of cards: directions, reason codes and scorecards."""
