"""The experiment of the chapter on BFCL Audio."""
