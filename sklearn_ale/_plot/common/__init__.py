"""What every display is built from.

Most of these modules import matplotlib, so a display imports them when it draws.
"""
