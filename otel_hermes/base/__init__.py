"""What every layer needs: errors, warnings and safe text. It imports nothing else of ours."""
