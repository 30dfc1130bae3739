def clause_files(c):
    return {}
