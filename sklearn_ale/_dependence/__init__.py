"""The steps of the calls that rest on partial dependence at the rows.

``pd_call`` scores explainability, from the dependence that ``methods`` computes.
``h_call`` computes H statistics, from the dependence that ``h_rows`` computes.
"""
