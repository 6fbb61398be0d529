"""The measures of tools/bench. Each prints its figures, and returns whether its targets are met."""
