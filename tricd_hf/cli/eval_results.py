def show_run(*a): pass
def show_suite(*a): pass
