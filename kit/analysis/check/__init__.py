"""The one question: what does this build do with this program?"""
