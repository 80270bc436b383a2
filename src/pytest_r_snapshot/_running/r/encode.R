# Write an R value as JSON, with base R alone: one element, or one matrix row, to a line.
#
# stored.py reads this format, and docs/r/files.md describes it.

POWERS_OF_TEN <- cumprod(c(1, rep(10, 22L)))
# 0001-01-01 and 10000-01-01, the limits of a four-digit year, in days since 1970.
FIRST_DAY <- -719162
END_DAY <- 2932897

unfit <- function(...) stop(structure(list(message = paste(...)), class = c("unstorable", "condition")))

refuse <- function(path, what) {
  unfit(
    sprintf("%s is %s, which cannot be stored.", path, what),
    'End the chunk with the parts to check, as in result[c("a", "b")].'
  )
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

zone_of <- function(x) {
  zones <- c(attr(x, "tzone")[1L], Sys.getenv("TZ"), "UTC")
  zones[nzchar(zones)][[1L]]
}

time_cells <- function(seconds, zone) {
  whole <- floor(seconds)
  micro <- round((seconds - whole) * 1e6)
  local <- as.POSIXlt(.POSIXct(whole), zone)
  days <- unclass(as.Date(local))
  local <- unclass(local)
  offset <- days * 86400 + local$hour * 3600 + local$min * 60 + local$sec - whole
  known <- which(days > FIRST_DAY & days < END_DAY - 1)
  cells <- double_cells(seconds)
  cells[known] <- sprintf('{"seconds": %s, "offset": %.0f}', cells[known], offset[known])
  i <- intersect(known, which(whole + micro / 1e6 == seconds & micro < 1e6 & offset %% 60 == 0))
  minutes <- offset[i] / 60
  shift <- sprintf("%s%02d:%02d", ifelse(minutes < 0, "-", "+"), abs(minutes) %/% 60, abs(minutes) %% 60)
  replace(cells, i, sprintf(
    '"%sT%02d:%02d:%02d%s%s"', day_text(days[i]), local$hour[i], local$min[i], local$sec[i],
    ifelse(micro[i] == 0, "", sprintf(".%06d", micro[i])), ifelse(minutes == 0, "Z", shift)
  ))
}

is_code <- function(x) {
  is.language(x) || is.function(x) || is.environment(x) || typeof(x) == "externalptr"
}

# Objects that have no type of their own in a snapshot, as the nearest one that has.
plain_form <- function(x) {
  if (inherits(x, "POSIXlt")) return(as.POSIXct(x))
  if (!is.null(x) && is.pairlist(x)) return(as.list(x))
  if (!isS4(x) || is_code(x) || inherits(x, "sparseMatrix")) return(x)
  if (inherits(x, "Matrix")) return(as.matrix(x))
  slots <- sapply(methods::slotNames(x), methods::slot, object = x, simplify = FALSE)
  if (isS4(slots$.Data)) slots$.Data <- asS4(unclass(slots$.Data), FALSE, FALSE)
  slots
}

CLASSES <- c(
  data.frame = "data.frame", factor = "factor", date = "Date", datetime = "POSIXct",
  duration = "difftime", integer64 = "integer64"
)

type_of <- function(x, path) {
  if (is.null(x)) return("null")
  if (isS4(x) && inherits(x, "sparseMatrix")) return("sparse")
  if (!is.atomic(x) && !is.list(x)) refuse(path, sprintf("of class %s", class(x)[[1L]]))
  c(if (is.object(x)) names(CLASSES)[inherits(x, CLASSES, which = TRUE) > 0L], typeof(x))[[1L]]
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
    datetime = time_cells(as.double(data), zone_of(x)),
    integer64 = bit64::as.character.integer64(x),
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

sparse_fields <- function(x, path, inner) {
  general <- methods::as(methods::as(x, "CsparseMatrix"), "generalMatrix")
  cells <- Matrix::mat2triplet(Matrix::drop0(general))
  values <- if (is.null(cells$x)) rep(TRUE, length(cells$i)) else cells$x
  c(i = block(cells$i, inner), j = block(cells$j, inner), values = node_json(values, path, inner))
}

# What fitted() and the like take from a data frame: rising numbers, though some rows are left out.
are_row_numbers <- function(names) {
  rows <- match(names, seq_len(2L * length(names)))
  length(rows) > 0L && isFALSE(is.unsorted(c(0L, rows), strictly = TRUE))
}

node_json <- function(x, path, indent) {
  x <- plain_form(x)
  type <- type_of(x, path)
  if (type == "null") return('{"type": "null"}')
  inner <- deeper(indent)
  strings <- function(text, what, at = inner) {
    if (is.null(text)) "null" else block(string_cells(text, sprintf("%s(%s)", what, path)), at)
  }
  left_out <- NULL
  if (type == "list" && !is.null(names(x <- unclass(x)))) {
    # Without a name it would shift the others, and with no others there is nothing to compare.
    is_out <- vapply(x, is_code, NA) & nzchar(names(x))
    if (any(is_out) && !all(is_out)) {
      left_out <- names(x)[is_out]
      x <- x[!is_out]
    }
  }
  shape <- if (type == "sparse") dim(x) else attr(x, "dim", exact = TRUE)
  fields <- c(type = sprintf('"%s"', type))
  if (length(shape) > 1L) {
    fields["dim"] <- inline(sprintf("%d", shape))
    if (length(unlist(dimnames(x)))) {
      axes <- vapply(dimnames(x), strings, "", "dimnames", deeper(inner))
      fields["dimnames"] <- block(axes, inner)
      if (any(nzchar(names(axes)))) fields["axes"] <- strings(names(axes), "dimnames")
    }
  } else if (!is.null(names(unclass(x)))) {
    fields["names"] <- strings(names(unclass(x)), "names")
  }
  if (is.atomic(x) && !is.table(x)) {
    numbered <- vapply(if (is.null(shape)) list(names(x)) else dimnames(x), are_row_numbers, NA)
    if (length(shape) != 1L && any(numbered)) fields["numbered"] <- inline(tolower(numbered))
  }
  if (length(left_out)) fields["left_out"] <- strings(left_out, "names")
  if (type == "datetime") fields["zone"] <- quoted(zone_of(x))
  if (inherits(x, "ts")) fields["tsp"] <- inline(double_cells(attr(x, "tsp")))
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
  if (type == "sparse") {
    fields <- c(fields, sparse_fields(x, path, inner))
  } else if (is.list(x)) {
    cells <- list_cells(x, path, deeper(inner, max(length(shape), 1L)))
    fields["values"] <- nested(cells, shape, inner)
  } else {
    row <- if (length(shape) > 1L || length(x) == 1L) function(cells, at) inline(cells) else block
    fields["values"] <- nested(atomic_cells(x, type, path), shape, inner, row)
  }
  block(sprintf('"%s": %s', names(fields), fields), indent, "{", "}")
}

message_cells <- function(text) quoted(iconv(enc2utf8(text), "UTF-8", "UTF-8", sub = "byte"))

answer_fields <- function(value, warnings = NULL) {
  said <- if (length(warnings)) paste0('"warnings": ', block(message_cells(warnings), "  "))
  c(paste0('"value": ', node_json(value, "value", "  ")), said)
}

error_fields <- function(message) paste0('"error": ', message_cells(paste(message, collapse = "\n")))

document <- function(fields) paste0(block(c('"format_version": 3', fields), "", "{", "}"), "\n")
