#include <webp/decode.h>
#include <webp/demux.h>

#include <memory>

#include "datacheck/decoders/decoders.h"

namespace jobmedic::datacheck {
namespace {

// Loaders take the first frame of an animation.
bool decodes(const WebPData& data) {
  const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> frames(WebPDemux(&data), WebPDemuxDelete);
  WebPIterator first{};
  WebPDecoderConfig config{};
  if (!frames || WebPDemuxGetFrame(frames.get(), 1, &first) == 0 || WebPInitDecoderConfig(&config) == 0)
    return false;
  config.options.bypass_filtering = 1;
  config.output.colorspace = MODE_YUVA;
  const auto status = WebPDecode(first.fragment.bytes, first.fragment.size, &config);
  WebPFreeDecBuffer(&config.output);
  WebPDemuxReleaseIterator(&first);
  return status == VP8_STATUS_OK;
}

}  // namespace

Media decode_webp(const Encoded& image) {
  const WebPData data{reinterpret_cast<const std::uint8_t*>(image.bytes.data()), image.bytes.size()};
  const Bytes promised = little_endian(image.bytes, 4, 4) + 8;
  if (image.size < promised) return {.defect = cut_short(image.size, promised)};
  WebPBitstreamFeatures features{};
  const auto status = WebPGetFeatures(data.bytes, data.size, &features);
  if (status != VP8_STATUS_OK)
    return {.defect = Defect{status == VP8_STATUS_NOT_ENOUGH_DATA ? kTruncated : "defect.corrupt"}};
  Media media;
  if (!admit(media, features.width, features.height) || image.depth == Depth::headers) return media;
  const auto turn = wait_for_room(media);
  if (!decodes(data)) media.defect = {"defect.corrupt"};
  return media;
}

}  // namespace jobmedic::datacheck
