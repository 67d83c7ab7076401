# Kakao Bank's finance DeBERTa, published on 2023-12-13.
defaults: [encoder, _self_]
family: deberta
checkpoint: kakaobank/kf-deberta-base
