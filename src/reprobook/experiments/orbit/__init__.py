"""Simulated patients with fluid in the retina, and the networks and rules that treat them.

Every number in the simulator is invented. It describes no real disease or drug.
"""
