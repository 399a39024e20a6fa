#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <cmath>

#include "bindings/without_gil.h"
#include "common/error.h"
#include "matching/head.h"
#include "transport/limits.h"

namespace py = pybind11;

namespace textmetrics {
namespace {

using namespace matching;

template <class T>
using Input = py::array_t<T, py::array::c_style | py::array::forcecast>;

// Texts as a tuple of vectors, weights, ids and offsets.
class Texts {
 public:
  Texts(const py::tuple& parts, size_t width)
      : vectors_(parts[0]), masses_(parts[1]), ids_(parts[2]), offsets_(parts[3]), width_(width) {
    if (size_t(vectors_.size()) != masses_.size() * width || ids_.size() != masses_.size()) {
      refuse("give each token a vector of ", width, " numbers, a weight and an id");
    }
    for (const float* mass = masses_.data(); mass < masses_.data() + masses_.size(); ++mass) {
      if (!(*mass > 1e-6 && *mass < 1e6)) refuse("a token's weight is ", *mass, "; train again");
    }
  }

  Text operator[](int64_t index) const {
    if (index < 0 || index + 1 >= offsets_.size()) refuse("there is no text ", index);
    const int64_t first = offsets_.data()[index], size = offsets_.data()[index + 1] - first;
    if (first < 0 || size < 1 || first + size > ids_.size() || size >= transport::kMaxSide) {
      refuse("text ", index, " has no tokens, or too many");
    }
    return {vectors_.data() + first * width_, masses_.data() + first, ids_.data() + first,
            int(size)};
  }

 private:
  Input<float> vectors_, masses_;
  Input<int32_t> ids_;
  Input<int64_t> offsets_;
  size_t width_;
};

struct Job {
  Job(const py::tuple& left, const py::tuple& right, const Input<int64_t>& pairs, size_t width)
      : sides{{left, width}, {right, width}} {
    for (py::ssize_t at = 0; at + 1 < pairs.size(); at += 2) {
      texts.emplace_back(sides[0][pairs.data()[at]], sides[1][pairs.data()[at + 1]]);
      starts.push_back(starts.back() + texts.back().first.size + texts.back().second.size);
    }
  }

  template <class Body>
  void run(int threads, const Body& body) const {
    const WithoutGil released;
    std::vector<Scratch> scratches(std::max(threads, 1));
    parallel_for(texts.size(), scratches.size(), [&](size_t k, int worker) {
      body(k, texts[k].first, texts[k].second, scratches[worker]);
    });
  }

  Texts sides[2];
  std::vector<std::pair<Text, Text>> texts;
  std::vector<py::ssize_t> starts{0};  // of each pair's tokens
};

py::array charge(const Head& head, py::tuple left, py::tuple right, Input<int64_t> pairs,
                 int threads) {
  const Job job(left, right, pairs, head.width);
  py::array_t<float> penalties(job.starts.back());
  float* const out = penalties.mutable_data();
  job.run(threads, [&](size_t k, const Text& x, const Text& y, Scratch& scratch) {
    head.charge(x, y, out + job.starts[k], scratch);
  });
  return penalties;
}

// For training: each link's two tokens, numbered through all pairs; its share and what it moves;
// and each token's facts, price and plain penalty.
py::tuple plans(py::tuple texts, Input<int64_t> pairs, size_t directions, size_t width,
                int threads) {
  if (directions == 0 || 2 * directions > width) refuse("a vector holds a direction and a sense");
  const Job job(texts, texts, pairs, width);
  std::vector<Plan> found(job.texts.size());
  job.run(threads, [&](size_t k, const Text& x, const Text& y, Scratch& scratch) {
    found[k] = plan_of(x, y, directions, width, scratch);
  });
  std::vector<int64_t> ends;
  std::vector<float> amounts, facts, prices, wording;
  for (size_t k = 0; k < found.size(); ++k) {
    for (const Link& link : found[k].links) {
      ends.insert(ends.end(), {job.starts[k] + link.token, job.starts[k] + link.partner});
      amounts.insert(amounts.end(), {link.share, link.moved});
    }
    facts.insert(facts.end(), found[k].facts.begin(), found[k].facts.end());
    prices.insert(prices.end(), found[k].prices.begin(), found[k].prices.end());
    wording.insert(wording.end(), found[k].wording.begin(), found[k].wording.end());
  }
  const auto matrix = [](const auto& values, size_t columns) {
    return py::array({values.size() / columns, columns}, values.data());
  };
  return py::make_tuple(matrix(ends, 2), matrix(amounts, 2), matrix(facts, kFacts),
                        matrix(prices, 1), matrix(wording, 1));
}

}  // namespace

void bind_matching(py::module_ module) {
  using Part = std::shared_ptr<encoder::Linear>;
  module.attr("FACTS") = int{kFacts};
  module.attr("STAY") = kStay;
  module.attr("DIRECTIONS") = kDirections;
  module.attr("LEAST_MASS") = kLeastMass;
  module.def("plans", plans);
  py::class_<Head>(module, "Head")
      .def(py::init<size_t, size_t, Part, Part, Part, Part, float>(), py::arg(), py::arg(),
           py::arg().none(false), py::arg().none(false), py::arg().none(false),
           py::arg().none(false), py::arg("wording"))
      .def("charge", charge);
}

}  // namespace textmetrics
