"""A task's workspace inside a sandbox: setting it up, changing it, and taking the patch out."""
