// The writers of each format, behind `write_annotation`.
#pragma once

#include "output/text/json.h"
#include "ptdecode/annotate.h"

namespace ptdecode::annotating {

void write_annotation_text(const Annotation& annotation, const AnnotationLayout& layout, const TextSink& sink);

/// An element of `functions` in the document that `annotate --format json` prints.
Json annotation_json(const AnnotatedFunction& function, const Annotation& annotation);

}  // namespace ptdecode::annotating
