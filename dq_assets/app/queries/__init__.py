"""Questions about a project. They leave it as it was, and read its state through a connection that cannot write."""
