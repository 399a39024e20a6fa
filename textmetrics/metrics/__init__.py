"""The metrics, a folder for each family. Each is imported when it is first loaded."""
