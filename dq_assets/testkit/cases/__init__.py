"""The given/expect cases in a project's tests/*.yaml."""
