# The way in for a user's own runner, which can only run code and return what it printed.
#
# The other R files and the job arrive as base64, and the report leaves as hexadecimal. Both
# survive any locale and any wrapper.

from_base64 <- function(lines) {
  alphabet <- utf8ToInt(paste(c(LETTERS, letters, 0:9, "+/"), collapse = ""))
  digits <- match(utf8ToInt(paste(lines, collapse = "")), alphabet, nomatch = 1L) - 1L
  words <- colSums(matrix(digits, 4L) * 64^(3:0))
  as.raw(rbind(words %/% 65536, words %/% 256 %% 256, words %% 256))
}

run_embedded <- function(lines) {
  for (locale in c("C.UTF-8", "en_US.UTF-8")) {
    if (!l10n_info()[["UTF-8"]]) suppressWarnings(Sys.setlocale("LC_CTYPE", locale))
  }
  bytes <- memDecompress(from_base64(lines), "gzip")
  code <- seq_len(which.min(as.integer(bytes)))
  eval(str2expression(rawToChar(bytes[code])))
  on.exit(compiler::enableJIT(JIT))
  cat(START_MARK)
  report <- run_chunk(unserialize(bytes[-code]))
  writeLines(paste0(END_MARK, paste(charToRaw(report), collapse = "")))
}
