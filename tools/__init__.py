"""Development tools. Nothing here is installed with the package."""
