"""Appended to winpty/__init__.py: gives the process a console, as it would have on Windows.

With no Unix terminal, Wine attaches one that cannot be opened. Leaving pywinpty to allocate its
own will not do: when it frees that, Wine closes the standard handles, even redirected ones.
"""

try:
    open("CONOUT$", "wb").close()
except OSError:
    import ctypes

    kernel32 = ctypes.WinDLL("kernel32")
    standard = {which: kernel32.GetStdHandle(which) for which in (-10, -11, -12)}
    kernel32.FreeConsole()
    kernel32.AllocConsole()
    for which, handle in standard.items():
        kernel32.SetStdHandle(which, handle)
