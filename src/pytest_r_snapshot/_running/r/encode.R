# Write an R value as JSON, with base R alone: one element, or one matrix row, to a line.
#
# _values.py reads this format, and docs/r/files.md describes it.

FORMAT_VERSION <- 1L
POWERS_OF_TEN <- cumprod(c(1, rep(10, 22L)))
# 0001-01-01 and 10000-01-01, the limits of a four-digit year, in days since 1970.
FIRST_DAY <- -719162
END_DAY <- 2932897

refuse <- function(path, what) {
  message <- sprintf("%s is %s, which cannot be stored.", path, what)
  stop(structure(list(message = message), class = c("unstorable", "condition")))
}

quoted <- function(text) {
  missing <- is.na(text)
  text <- gsub('"', '\\"', gsub("\\", "\\\\", text, fixed = TRUE), fixed = TRUE)
  odd <- grepl("[\001-\037]", text, useBytes = TRUE)
  if (any(odd)) {
    escapes <- sprintf("\\u%04x", 1:31)
    escapes[c(9L, 10L, 13L)] <- c("\\t", "\\n", "\\r")
    for (code in 1:31) text[odd] <- gsub(intToUtf8(code), escapes[code], text[odd], fixed = TRUE)
  }
  replace(sprintf('"%s"', text), missing, "null")
}

string_cells <- function(text, path) {
  text <- as.character(text)
  # Checked first, as enc2utf8() would turn a stray byte into text such as "<e9>".
  bad <- which(Encoding(text) == "bytes" | (Encoding(text) != "latin1" & !validUTF8(text)))
  if (length(bad)) refuse(sprintf("%s[%d]", path, bad[[1L]]), "a string that is not valid UTF-8")
  quoted(enc2utf8(text))
}

# 15 digits where they give back the same double, and otherwise 17. R's own parser does not round
# correctly, so it cannot be the judge; a 15-digit integer and a power of ten up to 22 are both
# exact, and so their product or quotient is rounded as a correct parser would round it.
double_cells <- function(x) {
  shift <- pmax(pmin(14 - floor(log10(abs(x))), 22), -22)
  power <- POWERS_OF_TEN[abs(shift) + 1]
  digits <- round(ifelse(shift < 0, x / power, x * power))
  short <- abs(digits) < 1e15 & ifelse(shift < 0, digits * power, digits / power) == x
  cells <- sprintf(c("%.17g", "%.15g")[1L + (short & !is.na(short))], x)
  cells[cells == "-0"] <- "-0.0"
  special <- !is.finite(x)
  cells[special] <- sprintf('"%s"', cells[special])
  replace(cells, is.na(x) & !is.nan(x), "null")
}

day_text <- function(days) {
  parts <- unclass(as.POSIXlt(.Date(days)))
  sprintf("%04d-%02d-%02d", parts$year + 1900L, parts$mon + 1L, parts$mday)
}

# Dates and times are ISO 8601 where that loses nothing, and otherwise R's own number.
date_cells <- function(days) {
  plain <- which(days == floor(days) & days >= FIRST_DAY & days < END_DAY)
  replace(double_cells(days), plain, sprintf('"%s"', day_text(days[plain])))
}

time_cells <- function(seconds) {
  whole <- floor(seconds)
  micro <- round((seconds - whole) * 1e6)
  days <- whole %/% 86400
  plain <- which(whole + micro / 1e6 == seconds & micro < 1e6 & days >= FIRST_DAY & days < END_DAY)
  clock <- whole[plain] %% 86400
  text <- sprintf(
    '"%sT%02d:%02d:%02d%sZ"', day_text(days[plain]), clock %/% 3600, clock %/% 60 %% 60,
    clock %% 60, ifelse(micro[plain] == 0, "", sprintf(".%06d", micro[plain]))
  )
  replace(double_cells(seconds), plain, text)
}

type_of <- function(x, path) {
  if (isS4(x)) refuse(path, sprintf("an S4 object of class %s", class(x)[[1L]]))
  if (inherits(x, "integer64")) refuse(path, "an integer64 vector")
  if (is.null(x)) return("null")
  if (!is.atomic(x) && !is.list(x)) refuse(path, sprintf("of class %s", class(x)[[1L]]))
  classes <- c(
    data.frame = "data.frame", factor = "factor", date = "Date", datetime = "POSIXct",
    duration = "difftime"
  )
  c(names(classes)[inherits(x, classes, which = TRUE) > 0L], typeof(x))[[1L]]
}

atomic_cells <- function(x, type, path) {
  data <- as.vector(unclass(x))
  cells <- switch(type,
    logical = replace(c("false", "true")[data + 1L], is.na(data), "null"),
    integer = ,
    raw = replace(sprintf("%d", as.integer(data)), is.na(data), "null"),
    double = double_cells(data),
    complex = sprintf('{"re": %s, "im": %s}', double_cells(Re(data)), double_cells(Im(data))),
    character = string_cells(data, path),
    factor = string_cells(levels(x), sprintf("levels(%s)", path))[data],
    date = date_cells(as.double(data)),
    datetime = time_cells(as.double(data)),
    duration = double_cells(as.double(x, units = "secs"))
  )
  replace(cells, is.na(cells), "null")
}

list_cells <- function(x, path, indent) {
  items <- unclass(x)
  paths <- sprintf("%s[[%d]]", path, seq_along(items))
  named <- which(nzchar(names(items)) & !is.na(names(items)))
  paths[named] <- paste0(path, "$", names(items)[named])
  vapply(seq_along(items), function(i) node_json(items[[i]], paths[[i]], indent), "")
}

deeper <- function(indent, levels = 1L) paste0(indent, strrep("  ", levels))

inline <- function(cells) paste0("[", paste(cells, collapse = ", "), "]")

block <- function(cells, indent, open = "[", close = "]") {
  if (!length(cells)) return(paste0(open, close))
  margin <- paste0("\n", deeper(indent))
  paste0(open, margin, paste(cells, collapse = paste0(",", margin)), "\n", indent, close)
}

# R fills an array by column. It is written by row, as people and numpy read it.
nested <- function(cells, shape, indent, row = block) {
  if (length(shape) < 2L) return(row(cells, indent))
  by_row <- matrix(cells, nrow = shape[[1L]])
  inner <- deeper(indent)
  block(vapply(seq_len(shape[[1L]]), function(i) {
    nested(by_row[i, ], shape[-1L], inner, row)
  }, ""), indent)
}

node_json <- function(x, path, indent) {
  if (inherits(x, "POSIXlt")) x <- as.POSIXct(x)
  if (!is.null(x) && is.pairlist(x)) x <- as.list(x)
  type <- type_of(x, path)
  if (type == "null") return('{"type": "null"}')
  inner <- deeper(indent)
  strings <- function(text, what, at = inner) {
    if (is.null(text)) "null" else block(string_cells(text, sprintf("%s(%s)", what, path)), at)
  }
  shape <- attr(x, "dim", exact = TRUE)
  fields <- c(type = sprintf('"%s"', type))
  if (length(shape) > 1L) {
    fields["dim"] <- inline(sprintf("%d", shape))
    if (!is.null(dimnames(x))) {
      axes <- vapply(dimnames(x), strings, "", "dimnames", deeper(inner))
      fields["dimnames"] <- block(axes, inner)
    }
  } else if (!is.null(names(unclass(x)))) {
    fields["names"] <- strings(names(unclass(x)), "names")
  }
  if (type == "factor") fields["levels"] <- strings(levels(x), "levels")
  if (is.ordered(x)) fields["ordered"] <- "true"
  if (type == "data.frame") {
    rows <- attr(x, "row.names")
    fields["rows"] <- sprintf("%d", length(rows))
    if (is.character(rows)) {
      fields["row_names"] <- strings(rows, "row.names")
    } else if (!identical(rows, seq_along(rows))) {
      fields["row_names"] <- block(sprintf("%d", rows), inner)
    }
  }
  fields["values"] <- if (is.list(x)) {
    nested(list_cells(x, path, deeper(inner, max(length(shape), 1L))), shape, inner)
  } else {
    row <- if (length(shape) > 1L || length(x) == 1L) function(cells, at) inline(cells) else block
    nested(atomic_cells(x, type, path), shape, inner, row)
  }
  block(sprintf('"%s": %s', names(fields), fields), indent, "{", "}")
}

value_document <- function(x) {
  node <- node_json(x, "value", "  ")
  paste0('{\n  "format_version": ', FORMAT_VERSION, ',\n  "value": ', node, "\n}\n")
}
