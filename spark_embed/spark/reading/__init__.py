"""From files, tables or a DataFrame to a corpus of word ids."""
