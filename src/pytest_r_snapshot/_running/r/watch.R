# Notice what a chunk's result depends on besides its code: files, variables and the sort order.

seen <- new.env()

# Make a function of base R evaluate `hook` first. trace() would load packages, and lose the
# function's byte code. Here that code becomes the last statement, and runs in the same frame.
watch <- function(name, hook) {
  original <- baseenv()[[name]]
  body <- call("{", hook, .Internal(bodyCode(original)))
  unlockBinding(name, baseenv())
  assign(name, as.function(c(formals(original), list(body)), environment(original)), baseenv())
  lockBinding(name, baseenv())
}

absolute <- function(paths) {
  if (!is.character(paths)) return(character())
  paths <- .Internal(path.expand(paths[!is.na(paths) & nzchar(paths) & validUTF8(paths)]))
  ifelse(grepl("^([/\\\\]|[A-Za-z]:)", paths), paths, paste0(getwd(), "/", paths))
}

stamps <- function(paths) {
  status <- .Internal(file.info(paths, FALSE))
  paste(status$size, sprintf("%.9f", status$mtime))
}

# A connection may be opened later, in a mode that is not known yet. So a file counts as read if
# it is the same at the end as when it was first named.
see_files <- function(paths, mode = "r", how = "files") {
  new <- absolute(paths)
  new <- new[!new %in% names(seen[[how]])]
  is_written <- is.character(mode) && any(grepl("^[wa]", mode))
  if (length(new)) seen[[how]] <- c(seen[[how]], `names<-`(paste0(stamps(new), strrep("w", is_written)), new))
}

see_folders <- function(paths) seen$folders <- unique(c(seen$folders, absolute(paths)))

see_variables <- function(names) {
  new <- if (is.character(names)) names[!names %in% c(seen$variables, "TZ", NA)]
  if (length(new) && !is_housekeeping()) seen$variables <- c(seen$variables, new)
}

# Other locales sort as a dictionary does: by letters first, and only then by accent and case.
see_sorting <- function(keys, method = "auto") {
  if (!is.null(seen$sorted) || identical(method, "radix")) return()
  for (text in keys) {
    if (!is.character(text) || length(text) < 2L) next
    text <- unique(as.vector(text[!is.na(text) & validUTF8(text)]))
    text <- text[order(text, method = "radix")]
    letters_only <- tolower(iconv(enc2utf8(text), "UTF-8", "ASCII//TRANSLIT", sub = "?"))
    # In a dictionary, punctuation comes before digits, and a small letter before its capital.
    usual <- order(gsub("[^a-z0-9 ]", "!", letters_only), -xtfrm(text == tolower(text)), method = "radix")
    first <- which(usual != seq_along(usual))[1L]
    if (!is.na(first) && !is_housekeeping()) seen$sorted <- text[c(first, usual[[first]])]
  }
}

# Loading a package and keeping S4's tables sort names too.
is_housekeeping <- function() {
  for (number in seq_len(sys.nframe())) {
    f <- sys.function(number)
    is_s4 <- identical(environment(f), .getNamespace("methods"))
    if (is_s4 || identical(f, library) || identical(f, loadNamespace)) return(TRUE)
  }
  FALSE
}

start_watching <- function() {
  for (name in c("file", "gzfile", "bzfile", "xzfile", "unz")) {
    watch(name, as.call(list(see_files, quote(description), quote(open))))
  }
  # Packages that read in C hand the path to one of these first.
  for (name in c("path.expand", "normalizePath")) watch(name, as.call(list(see_files, quote(path))))
  watch("file.copy", as.call(list(see_files, quote(from))))
  for (name in c("file.exists", "file.info")) watch(name, bquote(.(see_files)(c(...), how = "probed")))
  watch("file.access", bquote(.(see_files)(names, how = "probed")))
  watch("Sys.getenv", as.call(list(see_variables, quote(x))))
  for (name in c("list.files", "dir")) watch(name, as.call(list(see_folders, quote(path))))
  watch("Sys.glob", as.call(list(see_folders, quote(dirname(paths)))))
  watch("order", bquote(.(see_sorting)(list(...), if (!missing(method)) method)))
  watch("sort.int", bquote(.(see_sorting)(list(x), if (!missing(method)) method)))
  watch("rank", bquote(.(see_sorting)(list(x))))
}

observations <- function() {
  if (!length(seen)) return(', "observed": {}')
  unchanged <- function(files) if (length(files)) names(files)[stamps(names(files)) == files]
  read <- unchanged(seen$files)
  fields <- list(
    read = read, written = setdiff(names(seen$files), read), probed = unchanged(seen$probed),
    listed = seen$folders, variables = seen$variables,
    own = c(R.home(), .libPaths(), dirname(tempdir())), sorted = seen$sorted
  )
  cells <- vapply(fields, function(text) if (length(text)) inline(quoted(enc2utf8(text))) else "[]", "")
  paste0(', "observed": {', paste0('"', names(cells), '": ', cells, collapse = ", "), "}")
}
