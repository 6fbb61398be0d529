# The shipped policies.
