from carve.languages.language import Language, Part

CSS = Language("css", "css", nodes={Part.BRANCH: "media_statement supports_statement"})
