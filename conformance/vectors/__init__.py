"""Known answers and their runners.

definitions.json is model-labelled, from the manual's definitions of the ops. The other files were measured
by running clDNN, oneDNN and an H100 on inputs made for this project.
"""
