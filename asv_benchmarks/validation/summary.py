def failures(f):
    return f[f.retrial.notna()].to_string()


def write_page(f):
    pass
