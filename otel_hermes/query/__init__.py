"""Questions to the log. Answers are data: nothing here parses options or prints."""
