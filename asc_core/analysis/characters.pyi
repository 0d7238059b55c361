import regex

INVISIBLE_CHARACTER: regex.Pattern[str]
