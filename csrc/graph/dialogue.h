#pragma once

#include <cstddef>
#include <cstdint>

namespace textmetrics::graph {

// Dialogue k has context[k] and then response[k] nodes, and a link between each of the former and
// each of the latter. `links` holds the [context, response] matrices of weights end to end.
struct Dialogues {
  const int64_t* context;
  const int64_t* response;
  size_t count;
  const double* links;
};

// How many of a dialogue's `directed` links are left after dropping the share `drop`.
int64_t kept_links(int64_t directed, double drop);

// Writes (D+I)^(-1/2) (A+I) (D+I)^(-1/2) of all dialogues as one CSR matrix with rising rows. Each
// direction of a link is dropped on its own, by a draw that follows `seed` and the dialogue's
// index.
void dialogue_adjacency(const Dialogues& dialogues, double drop, uint64_t seed, int64_t* indptr,
                        int64_t* indices, float* weights);

}  // namespace textmetrics::graph
