"""The one-file HTML report: `findings` go in, and `page.render` gives the text."""
