def add_commands(p): pass
