"""The settings, secrets, folders and endpoints in force."""
