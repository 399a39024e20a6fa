#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include "bindings/without_gil.h"
#include "common/buffer.h"
#include "graph/csr.h"
#include "graph/dialogue.h"
#include "graph/hop_attention.h"
#include "graph/hops.h"
#include "graph/neighbors.h"

namespace py = pybind11;

namespace textmetrics {
namespace {

using namespace graph;

template <class T>
using Array = py::array_t<T, py::array::c_style>;

template <class T>
Span<T> span(const Array<T>& array) {
  return {array.data(), static_cast<size_t>(array.size())};
}

// The Python layer explains what users get wrong; this only keeps the kernels inside their arrays.
void require(bool holds) {
  if (!holds) refuse("arrays of inconsistent sizes reached the graph kernels");
}

// Views that keep their arrays alive.
struct HeldTerms : Terms {
  HeldTerms(Array<uint8_t> text, Array<int64_t> offsets, Array<int32_t> slots)
      : Terms{span(text), span(offsets), span(slots)}, held(py::make_tuple(text, offsets, slots)) {}
  py::object held;
};

struct HeldAdjacency : Adjacency {
  HeldAdjacency(Array<int32_t> offsets, Array<int32_t> neighbors, Array<int32_t> components)
      : Adjacency{span(offsets), span(neighbors), span(components)},
        held(py::make_tuple(offsets, neighbors, components)) {}
  py::object held;
};

Array<int32_t> term_slots(Array<uint8_t> text, Array<int64_t> offsets) {
  size_t size = 2;
  while (2 * size < 3 * static_cast<size_t>(offsets.size())) size *= 2;
  Array<int32_t> slots(size);
  Terms{span(text), span(offsets), {}}.write_slots(slots.mutable_data(), size);
  return slots;
}

// Raises TypeError at anything but a string.
Array<int32_t> find_terms(const HeldTerms& terms, py::list words) {
  Array<int32_t> ids(words.size());
  int32_t* out = ids.mutable_data();
  for (py::ssize_t at = 0; at < ids.size(); ++at) {
    PyObject* word = PyList_GetItem(words.ptr(), at);
    if (!word || !PyUnicode_Check(word)) throw py::type_error("terms must be strings");
    py::ssize_t size;
    const char* text = PyUnicode_AsUTF8AndSize(word, &size);
    // A string with a lone surrogate has no UTF-8 form, and so is in no graph.
    if (!text) PyErr_Clear();
    out[at] = text ? terms.find({text, static_cast<size_t>(size)}) : kMissing;
  }
  return ids;
}

py::list name_terms(const HeldTerms& terms, Array<int32_t> ids) {
  py::list names;
  for (int32_t id : span(ids)) {
    const std::string_view term = terms[id];
    PyObject* name = PyUnicode_DecodeUTF8(term.data(), term.size(), "replace");
    if (!name) throw py::error_already_set();
    names.append(py::reinterpret_steal<py::object>(name));
  }
  return names;
}

Array<int32_t> hop_matrix(const HeldAdjacency& adjacency, Array<int32_t> left, Array<int32_t> right,
                          int max_hops, int threads) {
  Array<int32_t> out({left.size(), right.size()});
  const std::vector<HopProblem> problems{{span(left), span(right), out.mutable_data()}};
  {
    const WithoutGil released;
    hops(adjacency, problems, max_hops, threads);
  }
  return out;
}

Array<int32_t> hop_matrices(const HeldAdjacency& adjacency, Array<int32_t> left,
                            Array<int64_t> left_offsets, Array<int32_t> right,
                            Array<int64_t> right_offsets, int max_hops, int threads) {
  require(left_offsets.size() == right_offsets.size());
  std::vector<HopProblem> problems;
  size_t total = 0;
  for (py::ssize_t k = 0; k + 1 < left_offsets.size(); ++k) {
    problems.push_back({item(span(left), span(left_offsets), k),
                        item(span(right), span(right_offsets), k), nullptr});
    total += problems.back().left.size * problems.back().right.size;
  }
  Array<int32_t> out(total);
  int32_t* next = out.mutable_data();
  for (HopProblem& problem : problems) {
    problem.out = next;
    next += problem.left.size * problem.right.size;
  }
  {
    const WithoutGil released;
    hops(adjacency, problems, max_hops, threads);
  }
  return out;
}

Array<int32_t> reach_nodes(const HeldAdjacency& adjacency, Array<int32_t> starts, int max_hops) {
  std::vector<int32_t> nodes;
  {
    const WithoutGil released;
    nodes = reach(adjacency, span(starts), max_hops);
  }
  return Array<int32_t>(nodes.size(), nodes.data());
}

Array<int32_t> rank_neighbors(const HeldAdjacency& adjacency, const HeldTerms& terms,
                              Array<float> matrix, Array<int32_t> rows, Array<int32_t> starts,
                              int hops, int count, bool repeats, int threads) {
  require(matrix.ndim() == 2 && hops > 0 && count > 0 && threads > 0);
  const NodeVectors vectors{matrix.data(), static_cast<size_t>(matrix.shape(0)),
                            static_cast<size_t>(matrix.shape(1)), span(rows)};
  Array<int32_t> out({starts.size(), py::ssize_t{hops}, py::ssize_t{count}});
  int32_t* data = out.mutable_data();
  {
    const WithoutGil released;
    best_neighbors(adjacency, terms, vectors, span(starts), {hops, count, repeats}, threads, data);
  }
  return out;
}

py::tuple link_dialogues(Array<int64_t> context, Array<int64_t> response, Array<double> links,
                         double drop, uint64_t seed) {
  require(context.size() == response.size() && drop >= 0 && drop <= 1);
  const Dialogues dialogues{context.data(), response.data(), span(context).size, links.data()};
  int64_t nodes = 0, pairs = 0, entries = 0;
  for (size_t k = 0; k < dialogues.count; ++k) {
    const int64_t p = dialogues.context[k], q = dialogues.response[k];
    require(p >= 0 && q >= 0);
    nodes += p + q;
    pairs += p * q;
    entries += p + q + kept_links(2 * p * q, drop);
  }
  require(pairs == links.size());
  Array<int64_t> indptr(nodes + 1), indices(entries);
  Array<float> weights(entries);
  {
    const WithoutGil released;
    dialogue_adjacency(dialogues, drop, seed, indptr.mutable_data(), indices.mutable_data(),
                       weights.mutable_data());
  }
  return py::make_tuple(indptr, indices, weights);
}

void check_matrix(Array<int64_t> indptr, Array<int64_t> indices) {
  require(indptr.size() > 0);
  check_csr(indptr.data(), indices.data(), indptr.size() - 1, indices.size());
}

// The inputs of hop attention: h, att_self, att_neighbor, indptr, indices and weights.
template <class T>
struct HeldAttention : HopAttention<T> {
  explicit HeldAttention(const py::tuple& inputs) {
    const Array<T> h(inputs[0]), att_self(inputs[1]), att_neighbor(inputs[2]), weights(inputs[5]);
    const Array<int64_t> indptr(inputs[3]), indices(inputs[4]);
    held = py::make_tuple(h, att_self, att_neighbor, indptr, indices, weights);
    require(h.ndim() == 3);
    const RowShape shape{static_cast<size_t>(h.shape(1)), static_cast<size_t>(h.shape(2))};
    require(shape.size() > 0 && span(att_self).size == shape.size() &&
            span(att_neighbor).size == shape.size() && indptr.size() == h.shape(0) + 1 &&
            weights.size() == indices.size());
    HopAttention<T>::operator=({span(indptr).size - 1, span(indices).size, shape, h.data(),
                                att_self.data(), att_neighbor.data(), indptr.data(), indices.data(),
                                weights.data()});
  }

  py::object held;
};

template <class T>
Array<T> recycled(const std::vector<size_t>& shape) {
  size_t count = 1;
  for (size_t extent : shape) count *= extent;
  Buffer<T> buffer = take_buffer<T>(count);
  const py::capsule owner(buffer.get(), give_back);
  return Array<T>(shape, buffer.release(), owner);
}

template <class T>
py::tuple attend(const py::tuple& inputs, int threads) {
  const HeldAttention<T> in(inputs);
  const auto [heads, dim] = in.shape;
  Array<T> z = recycled<T>({in.nodes, heads, dim}), scores = recycled<T>({in.nodes, 2, heads});
  Array<T> attention = recycled<T>({in.edges, heads});
  {
    const WithoutGil released;
    hop_attention_forward<T>(in, threads, z.mutable_data(), scores.mutable_data(),
                             attention.mutable_data());
  }
  return py::make_tuple(z, scores, attention);
}

template <class T>
py::tuple attend_backward(const py::tuple& inputs, Array<T> scores, Array<T> attention,
                          Array<T> grad_z, int threads) {
  const HeldAttention<T> in(inputs);
  const auto [heads, dim] = in.shape;
  const size_t stride = span(grad_z).size == heads * dim ? 0 : heads * dim;
  require(span(scores).size == in.nodes * 2 * heads && span(attention).size == in.edges * heads &&
          (!stride || span(grad_z).size == in.nodes * stride));
  Array<T> h = recycled<T>({in.nodes, heads, dim}), weights = recycled<T>({in.edges});
  Array<T> att_self({heads, dim}), att_neighbor({heads, dim});
  {
    const WithoutGil released;
    hop_attention_backward<T>(in, scores.data(), attention.data(), {grad_z.data(), stride}, threads,
                              {h.mutable_data(), att_self.mutable_data(),
                               att_neighbor.mutable_data(), weights.mutable_data()});
  }
  return py::make_tuple(h, att_self, att_neighbor, weights);
}

bool in_float32(const py::tuple& inputs) { return py::isinstance<Array<float>>(inputs[0]); }

py::tuple forward(py::tuple inputs, int threads) {
  require(threads > 0);
  return in_float32(inputs) ? attend<float>(inputs, threads) : attend<double>(inputs, threads);
}

py::tuple backward(py::tuple inputs, py::object scores, py::object attention, py::object grad_z,
                   int threads) {
  require(threads > 0);
  return in_float32(inputs) ? attend_backward<float>(inputs, scores, attention, grad_z, threads)
                            : attend_backward<double>(inputs, scores, attention, grad_z, threads);
}

}  // namespace

void bind_graph(py::module_ module) {
  py::class_<HeldTerms>(module, "Terms")
      .def(py::init<Array<uint8_t>, Array<int64_t>, Array<int32_t>>())
      .def("find", find_terms)
      .def("names", name_terms);
  py::class_<HeldAdjacency>(module, "Adjacency")
      .def(py::init<Array<int32_t>, Array<int32_t>, Array<int32_t>>())
      .def("hops", hop_matrix)
      .def("hops_batch", hop_matrices)
      .def("reach", reach_nodes)
      .def("best_neighbors", rank_neighbors);
  module.def("term_slots", term_slots);
  module.def("dialogue_adjacency", link_dialogues);
  module.def("check_csr", check_matrix);
  module.def("hop_attention_forward", forward);
  module.def("hop_attention_backward", backward);
}

}  // namespace textmetrics
