"""All that the package knows of English: spacing, sentences, options, things and facts."""
